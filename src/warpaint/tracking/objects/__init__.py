"""Objects: selected and followed by SAM, and given soft mattes."""
