"""Taking results off the screen for a while, and bringing back just what was shown."""

from __future__ import annotations

from .scene import MODULE_NAME, ROLE, MrmlScene, Node, nodes_of_class

HIDDEN_FOR = f"{MODULE_NAME}.HiddenFor"  # on a display node, so that a saved scene keeps it
SCAN = "scan"


def hide(node: Node, reason: str, hidden: bool = True) -> None:
    """A node shows again when its last reason is withdrawn, unless it was the user who had hidden it."""
    drawn = node is not None and node.IsA("vtkMRMLDisplayableNode") and not node.IsA("vtkMRMLVolumeNode")
    if not drawn or (display := node.GetDisplayNode()) is None:
        return
    earlier = set((display.GetAttribute(HIDDEN_FOR) or "").split())
    reasons = earlier | {reason} if hidden else earlier - {reason}
    if reasons != earlier and (earlier or display.GetVisibility()):
        display.SetAttribute(HIDDEN_FOR, " ".join(sorted(reasons)))
        display.SetVisibility(not reasons)


def parts_by_scan(scene: MrmlScene) -> dict[Node, Node]:
    """Each node of each vessel and forest, with the scan that it was found in."""
    found: dict[Node, Node] = {}
    for state in nodes_of_class(scene, "vtkMRMLScriptedModuleNode"):
        if state.GetAttribute(ROLE):
            roles = {state.GetNthNodeReferenceRole(index) for index in range(state.GetNumberOfNodeReferenceRoles())}
            found |= dict.fromkeys(
                filter(None, map(state.GetNodeReference, roles - {SCAN})), state.GetNodeReference(SCAN)
            )
    return found
