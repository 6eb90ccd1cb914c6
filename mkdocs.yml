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
exclude_docs: pictures/draw.py
nav:
  - index.md
  - Terms: terms.md
  - A planner's tasks:
      - A first forecast: first-forecast.md
      - Checking the data: data.md
      - Promotions and holidays: effects.md
      - Stock-outs, launches and delistings: assortment.md
      - Months and budgets: plans.md
      - Orders: orders.md
      - The weekly cycle: cycle.md
      - Adding a model: models.md
      - Tuning: tuning.md
      - Reconciling other tools' forecasts: reconciliation.md
  - Other ways to use it:
      - The command line: cli.md
      - Pipelines: pipelines.md
      - MOLS and HEFS: mols-hefs.md
      - The retail studies: retail.md
      - Scale: scale.md
  - Details:
      - How a table is read: tables.md
      - How the forecast is made: method.md
      - Saved files: saved-files.md
      - Benchmarks: benchmarks.md
      - Architecture: architecture.md
      - Reference: reference.md
