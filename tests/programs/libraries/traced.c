// A library that reports its own calls.
int traced(int number) { return number + 1; }
