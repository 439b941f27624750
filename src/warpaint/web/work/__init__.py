"""A project as a journal of actions, and the work that follows from them. No pixels."""
