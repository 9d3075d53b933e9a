site_name: modelwhy
site_dir: build/site
use_directory_urls: false # so that the pages open from a folder
theme: { name: readthedocs, highlightjs: false }
validation: { omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn }
nav:
  - index.md
  - find-the-cause.md
  - faster.md
  - quantize.md
  - memory.md
  - language-models.md
  - coreml.md
  - device.md
  - ci.md
  - Reference: [commands.md, findings.md, json.md, python.md, glossary.md]
  - guarantees.md
  - benchmarks.md
