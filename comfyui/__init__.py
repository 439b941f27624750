"""Link or copy this folder into ComfyUI's custom_nodes. The node itself comes with warpaint."""

from warpaint.comfyui import NODE_CLASS_MAPPINGS, NODE_DISPLAY_NAME_MAPPINGS

__all__ = ["NODE_CLASS_MAPPINGS", "NODE_DISPLAY_NAME_MAPPINGS"]
