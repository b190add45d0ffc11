#pragma once

#include <tenter/runtime/check_call.hpp>

#include "loop/judgement.hpp"

namespace tenter {

CheckedCall::Action action_of(const Judgement& judgement);

}  // namespace tenter
