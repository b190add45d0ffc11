#pragma once

#include "records/approval_kind.hpp"
