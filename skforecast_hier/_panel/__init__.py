"""Long frames to integer-coded arrays and back; calendars; input errors."""

from skforecast_hier._panel._complete import complete_panel

__all__ = ["complete_panel"]
