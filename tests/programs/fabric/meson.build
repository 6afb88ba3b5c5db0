executable('without_cross_memory', 'without_cross_memory.c')
