from arena.bots.wire import BotWelcome, Frame

BOX = [b"\1" * 32, *[b"\1" + b"\0" * 30 + b"\1"] * 30, b"\1" * 32]
WELCOME = BotWelcome(BOX, wraps=False, shot_speed=21, fire_repeat=13, fps=16, seed=0)
AT_REST = Frame(0, 0, True, 500, 500, 0, 0, 32, False, (), (), (), 0, 0, (), (), ())
