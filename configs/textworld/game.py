from unrut.textworld import Game

make_env = Game(rooms=3, objects=6, quest_length=3, seed=1)
