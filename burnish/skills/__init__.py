"""SKILL.md files, the edits made to them, the guards on those edits, and their versions."""
