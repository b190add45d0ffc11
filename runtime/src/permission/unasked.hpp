#pragma once

#include <tenter/runtime/permission_guard.hpp>

namespace tenter {

/// Turns a question that nobody will answer into a denial.
inline void deny_unasked(Ruling& ruling) {
  ruling.action = Ruling::Action::deny;
  ruling.reason = "The call needs approval (" + ruling.reason +
                  ") and there is nobody to ask. Do without it, or tell the user what you need.";
}

}  // namespace tenter
