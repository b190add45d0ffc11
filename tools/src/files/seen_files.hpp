#pragma once

// TRANSITIONAL: include what this does instead.
#include "core/seen_files.hpp"
