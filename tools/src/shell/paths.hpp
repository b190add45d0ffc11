#pragma once

// TRANSITIONAL: include what this does instead.
#include <tenter/shell/paths.hpp>
