typedef int State;  // A colour, or OPEN.
