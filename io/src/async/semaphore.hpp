#pragma once

// TRANSITIONAL: include what this does instead.
#include <tenter/io/semaphore.hpp>

#include "async/clock.hpp"
