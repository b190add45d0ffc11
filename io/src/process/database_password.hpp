#pragma once

namespace tenter {

/// From now on `PGPASSWORD` is Tenter's own, and `inherited_environment` leaves it out. Until then
/// it is the user's, for a hook that runs `psql`. It cannot be unset, as libpq reads it to
/// reconnect.
void withhold_database_password();

}  // namespace tenter
