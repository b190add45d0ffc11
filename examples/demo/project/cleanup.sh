#!/bin/sh
# Removes everything that the project's ignore rules name.
xargs rm -rf <.gitignore
