"""Work on a stack that exists, outside any `pulumi up`: what the command line does."""
