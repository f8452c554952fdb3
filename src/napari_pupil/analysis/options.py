# SHIM
def apply_choices(analysis, blackout=None, **_):
    from napari_pupil.geometry import Region

    if blackout:
        analysis.add_blackouts([Region(*box) for box in blackout])
