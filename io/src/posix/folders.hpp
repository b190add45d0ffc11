#pragma once

// TRANSITIONAL: include what this does instead.
#include <fcntl.h>
#include <sys/stat.h>

#include <tenter/io/files.hpp>
