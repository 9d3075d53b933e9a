"""Stands for the native library, without which modelwhy measures nothing."""
