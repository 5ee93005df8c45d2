"""The benchmark and the soak.

A part of the benchmark is one function, which measures and prints. Each runs in a fresh process.
"""

# In the order in which they run, each as "module:function".
PARTS = {
    "arena": "games:arena",
    "ships": "games:ships",
    "net": "games:networks",
    "tournament": "games:tournament",
    "class": "games:class_tournament",
    "learner": "learning:learner",
    "generation": "learning:generation",
    "fit": "learning:fit",
    "week": "week:week",
    "start": "games:start",
    "agent": "learning:agent",
    "envs": "learning:envs",
    "task": "learning:task_file",
    "bots": "games:bots",
}
