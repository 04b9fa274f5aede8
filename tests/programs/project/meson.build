project('prog', 'c', 'cpp')
executable('prog', 'prog.c')
