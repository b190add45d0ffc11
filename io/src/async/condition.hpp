#pragma once

// TRANSITIONAL: include what this does instead.
#include <tenter/io/condition.hpp>

#include "async/clock.hpp"
