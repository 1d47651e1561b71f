"""The photo model: pair proposals, vision-language fusion and knowledge-graph reasoning."""
