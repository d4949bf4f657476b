"""Times the methods of a program, to fit a model of its run time or to check one."""
