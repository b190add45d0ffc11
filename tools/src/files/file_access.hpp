#pragma once

// TRANSITIONAL: include what this does instead.
#include <tenter/tools/files.hpp>
