"""Put together the parts of the plugin that one viewer has."""

import weakref
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from app_model.types import KeyCode
from qtpy.QtCore import QObject
from qtpy.QtWidgets import QApplication, QWidget

from napari_pupil.gui.annotator import Annotator
from napari_pupil.gui.carrier import Carrier
from napari_pupil.gui.corrector import Corrector
from napari_pupil.gui.keymap import COMMANDS, bind_key
from napari_pupil.gui.layers.drawings import BlackoutDrawing, RegionDrawing, RulerDrawing
from napari_pupil.gui.layers.edge_points import EdgePoints
from napari_pupil.gui.layers.ellipses import EllipseLayer
from napari_pupil.gui.layers.manager import LayerManager
from napari_pupil.gui.layers.masks import MaskLayers
from napari_pupil.gui.layers.pulling import EdgePulling
from napari_pupil.gui.player import Player
from napari_pupil.gui.reflex_editor import Blink, Light, ReflexEditor
from napari_pupil.gui.runner import Runner
from napari_pupil.gui.session import Session
from napari_pupil.gui.steady import SteadyView
from napari_pupil.gui.tools import Tools

_PLUGINS: "weakref.WeakValueDictionary[int, Plugin]" = weakref.WeakValueDictionary()


def plugin_of(viewer: Any) -> "Plugin":
    """Return the viewer's one `Plugin`, making it at the first call."""
    viewer = getattr(viewer, "__wrapped__", viewer)  # napari hands a plugin's widgets a proxy.
    if (plugin := _PLUGINS.get(id(viewer))) is None:
        _PLUGINS[id(viewer)] = plugin = Plugin(viewer)
        weakref.finalize(viewer, _PLUGINS.pop, id(viewer), None)
    return plugin


class Plugin(QObject):
    """The session, and the parts that work on it whether or not a dock is open."""

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer: Any = weakref.proxy(viewer)
        session = Session(self)
        self.session: Session = session
        self.layers = layers = LayerManager(session, self.viewer)
        self.masks, self.ellipses = MaskLayers(session, layers), EllipseLayer(session, layers)
        self.edge_points, self.region = EdgePoints(session, layers), RegionDrawing(session, layers)
        self.blackouts, self.ruler = BlackoutDrawing(session, layers), RulerDrawing(session, layers)
        self.player: Player = Player(session)
        self.runner: Runner = Runner(session)
        self.annotator: Annotator = Annotator(session)
        self.reflex_editor: ReflexEditor = ReflexEditor(session)
        self.corrector: Corrector = Corrector(session)
        self.carrier: Carrier = Carrier(session)
        self.steady: SteadyView = SteadyView(session, self.viewer)
        tools = Tools(session, layers, self.ellipses, self.edge_points)
        self.tools: Tools = tools
        self.pulling = EdgePulling(session, layers, self.ellipses, lambda: tools.active == "pull")
        self.docks: dict[type, QWidget] = {}
        """The newest dock of each class."""
        for name in COMMANDS:
            bind_key(viewer, name, self._on_key)
        viewer.bind_key(KeyCode.Space, self._on_space, overwrite=True)
        layers.changed.connect(self._take_over_undo)
        QApplication.instance().aboutToQuit.connect(session.release)

    @property
    def marker(self) -> Annotator | ReflexEditor:
        """What makes new marks in the present tab."""
        return self.reflex_editor if self.session.tab == "reflex" else self.annotator

    @property
    def editor(self) -> Annotator | ReflexEditor:
        """What changes the selection."""
        chosen = self.session.selection
        if chosen is None:
            return self.marker
        return self.reflex_editor if isinstance(chosen, Light | Blink) else self.annotator

    def perform(self, action: Callable[[], object]) -> None:
        """Do what the user has asked for, and show the reason if it fails."""
        self.masks.save()
        self.session.say("")
        self.session.attempt(action)

    def run(self, name: str) -> None:
        """Run a command of the keymap."""
        COMMANDS[name].run(self)

    def _on_key(self, name: str) -> None:
        if self.session.analysis is not None:
            self.perform(partial(self.run, name))

    def _on_space(self, viewer: Any) -> Iterator[None]:
        """Play or pause; but while a tool draws, pan while Space is held, as napari does."""
        if not self.tools.is_drawing:
            self._on_key("play")
            yield
            return
        layer = viewer.layers.selection.active
        mode, layer.mode = layer.mode, "pan_zoom"
        yield
        layer.mode = mode

    def _take_over_undo(self) -> None:
        # A Labels layer has a history of its own, which would silently repaint other frames.
        for layer in self.masks.layers:
            for name in ("undo", "redo"):
                setattr(layer, name, partial(self._on_key, name))
                bind_key(layer, name, self._on_key)

    def undo(self, redo: bool = False) -> None:
        """Undo or redo the present rater's last edit, and show its frame."""
        analysis = self.session.require_analysis()
        self.carrier.finish()
        edit = analysis.redo() if redo else analysis.undo()
        if edit is None:
            self.session.say(f"You have nothing to {'redo' if redo else 'undo'}.")
            return
        if edit.frame is not None:
            self.session.go_to(edit.frame)
        self.session.say(f"{'Redone' if redo else 'Undone'}: {edit.label}.")
