// controllers/plane/lineage.h: keeps a data directory from being used with a store that is behind
// it.
//
// Revisions must never be given out twice, and an empty store would have every process here stopped
// as a stray. etcd guards against neither, so an instance notes its latest pulse and the state's
// origin in D/shared-store. It starts only on a store of that origin that has that write, or has
// moved past it.
#pragma once
#include <string>

#include "api/kv/kv.h"

namespace keelson::plane {

// Call these with the directory locked.

// Refuses a store that has gone back in time. An embedded store in the directory is set aside if
// the shared one has taken over from it, and otherwise refused.
[[nodiscard]] Result<> check_shared_lineage(Kv& kv, const Path& data_dir);
// What tells one control plane's state from another's, and survives every restore. Empty if the
// store holds none.
[[nodiscard]] Result<std::string> read_origin(Kv& kv);
[[nodiscard]] Result<> note_pulse(const Path& data_dir, Revision revision, std::string_view origin);

// If the store has been restored since anyone's last pulse, makes the controllers find out, and
// ends the leader's term. Call it before a pulse, which would cover the traces.
[[nodiscard]] Result<> announce_restore(Kv& kv);

// Before an embedded store is opened: refuses to make an empty one for an instance of a shared one.
[[nodiscard]] Result<> check_embedded_lineage(const Path& data_dir);
// Afterwards: drops what is left of a shared store, such as the credentials in an etcd snapshot.
[[nodiscard]] Result<> leave_shared_store(Kv& embedded, const Path& data_dir);

}  // namespace keelson::plane
