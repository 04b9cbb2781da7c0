typedef int8 State;  // INSIDE, OUTSIDE or OPEN.
