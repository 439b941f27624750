"""Weights from the Hub, folders, single files and LoRAs."""
