"""Pictures and exports of a scene graph."""
