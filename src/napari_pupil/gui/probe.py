"""Start Qt and OpenGL, and print their versions as lines of JSON. `check` runs this module."""

import json

if __name__ == "__main__":
    import qtpy
    from qtpy.QtGui import QOffscreenSurface, QOpenGLContext
    from qtpy.QtWidgets import QApplication

    application = QApplication([])
    print(json.dumps({"Qt": f"{qtpy.API_NAME}, Qt {qtpy.QT_VERSION}"}), flush=True)
    surface, context = QOffscreenSurface(), QOpenGLContext()
    surface.create()
    if not (context.create() and context.makeCurrent(surface)):
        raise SystemExit("no OpenGL context could be created")
    major, minor = context.format().majorVersion(), context.format().minorVersion()
    if (major, minor) < (2, 1):
        raise SystemExit(f"napari needs OpenGL 2.1 or later, and this computer has {major}.{minor}")
    print(json.dumps({"OpenGL": f"{major}.{minor}"}), flush=True)
