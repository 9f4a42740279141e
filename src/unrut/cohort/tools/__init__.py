"""The tools that a ReAct agent can be given."""

from unrut.cohort.tools.pack import ToolPack, open_tools, pack_tools

__all__ = ["ToolPack", "open_tools", "pack_tools"]
