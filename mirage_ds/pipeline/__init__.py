"""The plan, the work folder, the budget, and the stages in order."""
