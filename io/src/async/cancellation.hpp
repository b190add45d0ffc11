#pragma once

// TRANSITIONAL: include what this does instead.
#include <tenter/io/cancellation.hpp>
