description: The weights and schedules that the papers used
cpus: 4
gpus: 1
