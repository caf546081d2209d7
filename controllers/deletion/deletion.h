// controllers/deletion/deletion.h: the controllers that finish what a delete request begins.
//
// They also act in inert namespaces, since they touch nothing but the store.
#pragma once
#include <memory>

#include "controllers/runtime/controller.h"

namespace keelson::deletion {

// Deletes objects whose owners are all gone, and carries out foreground and orphan deletion.
[[nodiscard]] std::shared_ptr<controllers::Reconciler> make_garbage_collector();
// Empties a Namespace that is being deleted, and then lets it go.
[[nodiscard]] std::shared_ptr<controllers::Reconciler> make_namespace_remover();
// The same for a CustomResourceDefinition and its objects.
[[nodiscard]] std::shared_ptr<controllers::Reconciler> make_definition_remover();

[[nodiscard]] inline controllers::Controllers all_controllers() {
  return {make_garbage_collector(), make_namespace_remover(), make_definition_remover()};
}

}  // namespace keelson::deletion
