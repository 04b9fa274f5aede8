cmake_minimum_required(VERSION 3.13)
project(prog C CXX)
add_executable(prog prog.c)
