name: napari-stochastic-watershed
display_name: Stochastic Watershed
categories: [Segmentation]

contributions:
  commands:
    - id: napari-stochastic-watershed.segment
      title: Segment
      python_name: napari_stochastic_watershed.plugin.widgets.segment:SegmentWidget
    - id: napari-stochastic-watershed.build_hierarchy
      title: Build hierarchy
      python_name: napari_stochastic_watershed.plugin.widgets.build:BuildHierarchyWidget
    - id: napari-stochastic-watershed.stochastic_strength
      title: Stochastic strength
      python_name: napari_stochastic_watershed.plugin.widgets.reevaluation:StochasticStrengthWidget
    - id: napari-stochastic-watershed.chained_reevaluation
      title: Chained reevaluation
      python_name: napari_stochastic_watershed.plugin.widgets.reevaluation:ChainedReevaluationWidget
    - id: napari-stochastic-watershed.color_segmentation
      title: Color segmentation
      python_name: napari_stochastic_watershed.plugin.widgets.color:ColorSegmentationWidget
    - id: napari-stochastic-watershed.nuclei_2d
      title: Nuclei (2D)
      python_name: napari_stochastic_watershed.plugin.samples:nuclei_2d
    - id: napari-stochastic-watershed.nuclei_3d
      title: Nuclei (3D)
      python_name: napari_stochastic_watershed.plugin.samples:nuclei_3d
    - id: napari-stochastic-watershed.cells_2d
      title: Membranes and nuclei (2D, two channels)
      python_name: napari_stochastic_watershed.plugin.samples:cells_2d
    - id: napari-stochastic-watershed.stained_tissue
      title: Stained tissue (RGB)
      python_name: napari_stochastic_watershed.plugin.samples:stained_tissue
    - id: napari-stochastic-watershed.cultured_cells
      title: Cultured cells (2D, three channels)
      python_name: napari_stochastic_watershed.plugin.samples:cultured_cells
    - id: napari-stochastic-watershed.colony_plate
      title: Colonies on a plate (RGB)
      python_name: napari_stochastic_watershed.plugin.samples:colony_plate
    - id: napari-stochastic-watershed.dab_tissue
      title: Hematoxylin and DAB (RGB)
      python_name: napari_stochastic_watershed.plugin.samples:dab_tissue
    - id: napari-stochastic-watershed.bacteria
      title: Bacteria in phase contrast
      python_name: napari_stochastic_watershed.plugin.samples:bacteria
    - id: napari-stochastic-watershed.read_image
      title: Open an image with its axes, channel names and pixel size
      python_name: napari_stochastic_watershed.plugin.reader:get_reader
    - id: napari-stochastic-watershed.read_work
      title: Open saved work
      python_name: napari_stochastic_watershed.plugin.files:get_reader
    - id: napari-stochastic-watershed.write_work
      title: Save work
      python_name: napari_stochastic_watershed.plugin.files:write_work

  widgets:
    - command: napari-stochastic-watershed.segment
      display_name: Segment
      tabify: true
    - command: napari-stochastic-watershed.build_hierarchy
      display_name: Build hierarchy
      tabify: true
    - command: napari-stochastic-watershed.stochastic_strength
      display_name: Stochastic strength
      tabify: true
    - command: napari-stochastic-watershed.chained_reevaluation
      display_name: Chained reevaluation
      tabify: true
    - command: napari-stochastic-watershed.color_segmentation
      display_name: Color segmentation
      tabify: true

  menus:
    napari/layers/segment:
      - command: napari-stochastic-watershed.segment
      - command: napari-stochastic-watershed.build_hierarchy
      - command: napari-stochastic-watershed.stochastic_strength
      - command: napari-stochastic-watershed.chained_reevaluation
      - command: napari-stochastic-watershed.color_segmentation

  sample_data:
    - command: napari-stochastic-watershed.nuclei_2d
      key: nuclei_2d
      display_name: Nuclei (2D)
    - command: napari-stochastic-watershed.nuclei_3d
      key: nuclei_3d
      display_name: Nuclei (3D)
    - command: napari-stochastic-watershed.cells_2d
      key: cells_2d
      display_name: Membranes and nuclei (2D, two channels)
    - command: napari-stochastic-watershed.stained_tissue
      key: stained_tissue
      display_name: Stained tissue (RGB)
    - command: napari-stochastic-watershed.cultured_cells
      key: cultured_cells
      display_name: Cultured cells (2D, three channels)
    - command: napari-stochastic-watershed.colony_plate
      key: colony_plate
      display_name: Colonies on a plate (RGB)
    - command: napari-stochastic-watershed.dab_tissue
      key: dab_tissue
      display_name: Hematoxylin and DAB (RGB)
    - command: napari-stochastic-watershed.bacteria
      key: bacteria
      display_name: Bacteria in phase contrast

  readers:
    - command: napari-stochastic-watershed.read_image
      accepts_directories: true
      filename_patterns:
        ["*.tif", "*.tiff", "*.btf", "*.tf2", "*.tf8", "*.lsm", "*.svs", "*.ndpi", "*.qptiff", "*.png",
         "*.jpg", "*.jpeg", "*.bmp", "*.zarr", "*.h5", "*.hdf5", "*.hdf", "*.mrc", "*.mrcs", "*.rec",
         "*.czi", "*.lif", "*.nd2", "*.dv", "*.ims", "*.oib", "*.oir", "*.vsi", "*.zvi"]
    - command: napari-stochastic-watershed.read_work
      filename_patterns: ["*.watershed"]

  writers:
    - command: napari-stochastic-watershed.write_work
      display_name: Saved work
      layer_types: [labels]
      filename_extensions: [.watershed]
