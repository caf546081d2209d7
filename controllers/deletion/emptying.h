// controllers/deletion/emptying.h: what the deletion controllers share.
#pragma once
#include <functional>
#include <string_view>
#include <vector>

#include "controllers/runtime/controller.h"

namespace keelson::deletion {

using Contents = std::vector<controllers::ObjectPtr>;

// Makes the subjects the cluster-scoped containers of one kind that are being deleted. Each is
// woken when an object goes that `container_of` names it for.
void declare_container(controllers::Setup& setup, const resource::Type& type, std::string kind,
                       std::function<std::string(const controllers::Object&)> container_of);

// Plans the deletion of all that are not being deleted already. False if there are none.
bool plan_emptying(const Contents& contents, controllers::Plan& plan);

controllers::Step& plan_finalizer_removal(const controllers::Object& object,
                                          std::string_view finalizer, std::string description,
                                          controllers::Plan& plan);

}  // namespace keelson::deletion
