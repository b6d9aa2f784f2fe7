"""ModBotEnv and its parts: the robots, their pool, and the stages of a step."""
