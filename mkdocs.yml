site_name: stepwise_stats
site_description: Stepwise selection for regression models, with the document that explains the choice
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: "*.py"
hooks: [docs/hooks.py]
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
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            members_order: source
nav:
  - Quickstart: index.md
  - Walk-throughs:
      - An analyst's report: analyst.md
      - A regulated model: regulated.md
      - A credit scorecard: scorecards.md
      - A time series: time-series.md
      - A survival model: survival.md
      - A lecturer's handout: lecturer.md
  - Selection:
      - Choosing a rule: choosing.md
      - Formulas and data: data.md
      - Counts, amounts, shares and times: models.md
      - Bins, points and grades: bins.md
      - Time and lags: time.md
      - Data larger than memory: large-data.md
      - Methods: methods.md
      - Tests, robust errors and separation: inference.md
      - Coming from other tools: other-tools.md
  - After the selection:
      - Intervals that allow for it: adjusted.md
      - Validation: validation.md
      - Findings and holdouts: findings.md
      - Scoring, SQL and monitoring: deploying.md
      - The promises, simulated: honesty.md
  - Reference:
      - API: api.md
      - Templates: templates.md
      - Records: records.md
      - Command line: command-line.md
      - Files: files.md
      - scikit-learn: scikit-learn.md
      - Performance and limits: performance.md
  - Map of the code: contributing.md
