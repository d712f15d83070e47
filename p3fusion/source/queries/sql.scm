(create_table (object_reference) @name) @type
(create_view (object_reference) @name) @type
(create_materialized_view (object_reference) @name) @type
(create_type (keyword_type) . (object_reference) @name) @type
(create_function (keyword_function) . (object_reference) @name) @function
(create_procedure (keyword_procedure) . (object_reference) @name) @function
(create_trigger (object_reference) @name . [(keyword_before) (keyword_after) (keyword_instead)]) @function
(create_index column: (_) @name) @value
(create_sequence (object_reference) @name) @value
[(comment) (marginalia)] @comment
