CFLAGS = -O2 -Wall

prog: prog.o
