"""From traces to drafts: new skills for tasks that recur, and checks and cases for skills that have none."""
