"""The parts of pydantic that are compiled from a model's fields, and never change.

In a large FastAPI service they are most of the heap. The fields themselves and all instances are followed.
"""

COMPILED_CLASSES = frozenset(
    {
        "pydantic_core._pydantic_core.SchemaValidator",
        "pydantic_core._pydantic_core.SchemaSerializer",
        "pydantic.plugin._schema_validator.PluggableSchemaValidator",
        "pydantic.type_adapter.TypeAdapter",
    }
)
COMPILED_ATTRIBUTES = ("__pydantic_core_schema__", "__pydantic_parent_namespace__")
"""Of a model's class."""
