site_name: nrmsprop-optax
theme: readthedocs
nav:
  - index.md
  - auto.md
  - recipes.md
  - soap.md
  - nrmsprop.md
  - rprop.md
  - contract.md
  - api.md
  - benchmarks.md
  - workloads.md
  - data.md
  - results.md
  - paper.md
  - patterns.md
  - speed.md
  - architecture.md
validation:
  anchors: warn
  omitted_files: warn
