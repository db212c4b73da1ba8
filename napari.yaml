name: napari-stochastic-watershed
display_name: Stochastic Watershed
categories: [Segmentation]
