//! A libnvrtc whose output the cuhip driver can load.
