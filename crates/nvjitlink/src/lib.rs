//! A libnvJitLink whose output the cuhip driver can load.
