#pragma once

#include <libpq-fe.h>

namespace tenter::postgres {

/// Throws `JournalError` if libpq is not installed, or too old.
void* libpq_symbol(const char* name);

template <class Function, auto Name>
Function* libpq_function() {
  static auto* const function = reinterpret_cast<Function*>(libpq_symbol(Name()));
  return function;
}

}  // namespace tenter::postgres

/// libpq is loaded on first use. Linked, it and its Kerberos and LDAP libraries would add half to
/// the time of every `tenter hook`.
#define TENTER_PQ(name) \
  (::tenter::postgres::libpq_function<decltype(::PQ##name), [] { return "PQ" #name; }>())
