name: mfif
display_name: mfif
categories: [Image Processing]
contributions:
  commands:
    - id: mfif.fuse
      title: Fuse and retouch a focus stack
      python_name: mfif.napari:FusePanel
    - id: mfif.filter
      title: Preview an edge-preserving filter
      python_name: mfif.napari:FilterPanel
    - id: mfif.read
      title: Open a focus stack
      python_name: mfif.napari:get_reader
  widgets:
    - command: mfif.fuse
      display_name: Fuse and retouch
    - command: mfif.filter
      display_name: Filter preview
  readers:
    # Only what can hold a whole stack, or napari would ask which reader to use for every single picture.
    - command: mfif.read
      accepts_directories: true
      filename_patterns: ["*.tif", "*.tiff", "*.btf", "*.czi", "*.lif", "*.nd2", "*.mov", "*.mp4"]
