name: napari-pupil
