from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_info

from skforecast_hier._threads import in_threads, thread_budget, thread_count


def test_threads_share_their_tasks_budget():
    with thread_budget(6):
        assert in_threads(lambda _: thread_count(), range(3)) == [2, 2, 2]
        assert (
            in_threads(lambda _: in_threads(lambda _: thread_count(), range(4)), range(3))
            == [[1] * 4] * 3
        )
        assert thread_count(cells=100) == 1
        assert thread_count(n_jobs=3) == 3


def test_blas_shares_them_too():
    def blas_threads(_):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with thread_budget(2):
        assert in_threads(blas_threads, range(2)) == [{1}, {1}]


def test_worker_processes_share_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert Parallel(2)(delayed(thread_count)() for _ in range(2)) == [max(cpu_count() // 2, 1)] * 2
