site_name: skforecast-hier
theme: readthedocs
strict: true
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            show_source: false
            show_bases: false
            heading_level: 3
            inherited_members: true
            filters: ["!^_", "!^(build|hold_out|read|restated|with_future|extended|cell_columns)$"]
            merge_init_into_class: true
nav:
  - index.md
  - A first forecast: weekly-job.md
  - Sales tables: data.md
  - Promotions, prices and holidays: effects.md
  - Months, money and budgets: plans.md
  - Orders: orders.md
  - The weekly cycle: cycle.md
  - Base models: models.md
  - Pipelines and tuning: pipelines.md
  - Reconciling other tools' forecasts: reconciliation.md
  - MOLS and HEFS: mols-hefs.md
  - The retail studies: retail.md
  - The command line: cli.md
  - Scale: scale.md
  - Benchmarks: benchmarks.md
  - Architecture: architecture.md
  - Reference: reference.md
